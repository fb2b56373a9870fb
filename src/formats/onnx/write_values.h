#pragma once

#include <optional>
#include <string_view>

#include "formats/onnx/data_file.h"
#include "formats/onnx/message.h"
#include "formats/onnx/sparse.h"
#include "ir/attribute.h"
#include "ir/value.h"

namespace tensorgraft::onnx {

/// A TensorProto. Its data goes in `data` if that is not null and accepts it.
Message write_tensor(const WeightPtr& weight, std::string_view name, std::string_view extras, DataFile* data);

/// Places the weight in `data`, and adds the fields of a TensorProto that say where.
void add_external_data(const WeightPtr& weight, DataFile& data, Message& tensor);

/// A SparseTensorProto. The name and extras are those of its values.
Message write_sparse_tensor(const SparseForm& form, const Shape& shape, std::string_view name,
                            std::string_view extras, DataFile* data);

/// A ValueInfoProto of what was declared, or failing that of what was inferred.
Message write_value_info(std::string_view name, const std::optional<Declaration>& declared,
                         const Type& inferred = {});

Message write_attribute(const Attribute& attribute, DataFile* data);

}  // namespace tensorgraft::onnx
