# Each target installs what it lacks: Debian packages, and Python packages in .venv.
#
#   make demo       build, and run a small model
#   make test       run the C++ and Python tests; PYTEST="-k softmax" passes options on
#   make test-opencl   the part of `make test` that replays the operators' tests on the GPU back end, through PoCL
#   make test-tensorflow   compare imported graphs with TensorFlow; test-tensorflow-models does large ones
#   make test-cuda  check our declarations against NVIDIA's headers, and compile every kernel with NVRTC
#   make test-oclgrind   run the GPU's kernels in a simulator that finds races and stray accesses
#   make test-arm   cross-compile the kernels for 64-bit Arm, and run their tests under QEMU
#   make test-newest   build with conda-forge's newest libraries, and run the C++ tests; it needs micromamba
#   make test-races   the pipeline scheduler's tests under ThreadSanitizer
#   make test-asan  the C++ tests under AddressSanitizer and UBSan; test-tsan, under ThreadSanitizer
#   make test-asan-python   the Python tests under AddressSanitizer and UBSan; PYTEST passes options on
#   make fuzz       libFuzzer on each reader and the engines behind it; FUZZ=onnx FUZZ_SECONDS=60 narrows it
#   make test-torch   a pipeline of PyTorch stages on threads, in processes and on Ray
#   make test-transformers   compare chat and transcription with transformers, on published models
#   make test-converters   compare what skl2onnx and onnxmltools write with ONNX Runtime
#   make test-dependents   silero-vad, rapidocr, magika and Optimum on our ONNX Runtime adapter, beside the real one
#   make record-models   record what transformers computes with the small models of tests/models
#   make test-ray-serve   the example of Ray Serve, on two nodes on loopback
#   make test-tutorials   follow the tutorials on their published models, and check the output that they show
#   make docs       build the manual into build/site
#   make wheels     write a source distribution and the wheels for every Python to dist/; it needs micromamba
#   make wheel      the same for this Python alone
#   make test-wheels   install each wheel outside the checkout, and try every extra; test-git-install, from a git URL
#   make test-wheel   the same for this Python's, also beside PyTorch and TensorFlow, and on every example
#   make lint       ruff, mypy, clang-format and clang-tidy
#   make format     rewrite the sources as the formatters want them
#   make bench      time the workloads beside ONNX Runtime and OpenVINO; BENCH="resnet50 --json" passes options on
#   make bench-generation   4-bit generation beside onnxruntime-genai, with which `make bench` ends; DECODER= names another model
#   make bench-published   the same on models from Hugging Face and exports of them, more architectures and quantised ones
#   make bench-convolutions    the same on single kinds of convolution: 1-D, 3-D, dilated, depthwise
#   make bench-architectures   the same on detectors, speech, diffusion, recommenders and forecasters, from four converters
#   make bench-accuracy   the errors of `quantize` on trained models, beside those of ONNX Runtime's quantisers
#   make bench-bf16   precision="bf16" beside OpenVINO's, with the errors of both
#   make bench-int8   our int8 models and other tools' beside the peers, and again with all of them held to AVX2
#   make bench-startup   the time from opening ViT to its first result, beside the peers
#   make bench-pipelines   the cost of a hop, the rate and the memory of pipelines
#   make bench-serving   the cost of a call, growth with a graph's size, and memory over 100,000 runs
#   make bench-server   the web server's speed beside ONNX Runtime and with eight chats, and 100,000 mixed requests
#   make bench-build   the processor time of a clean build, by layer
#   make gpu-kit    write dist/gpu-kit, which checks and times a GPU on a machine that has GPU_PYTHON and PyTorch
#   make operators  write docs/operators.md and the builder's operator functions from the registry

PYTHON ?= python3
GPU_PYTHON ?= python3.12
VENV ?= .venv
BUILD ?= build
MODELS ?= .cache/workloads
PUBLISHED ?= .cache/published
DEPLOYED ?= .cache/deployed
GENAI ?= .cache/genai
ACCURACY ?= .cache/accuracy
DECODER ?= HuggingFaceTB/SmolLM2-135M-Instruct
FUZZ ?= onnx graph_def numpy
FUZZ_SECONDS ?= 900
JOBS ?= $(shell nproc)
# Whether a new build folder compiles the sources in batches. OFF makes the first build slower and each edit quicker.
UNITY ?= ON
WHEEL_PYTHONS ?= 3.10 3.11 3.12
NEWEST_PYTHON ?= 3.14

BUILD_PACKAGES := g++ cmake ninja-build ccache mold python3-dev python3-venv \
  libfmt-dev libhwy-dev libprotozero-dev nlohmann-json3-dev libcli11-dev libminizip-dev zlib1g-dev libgtest-dev \
  libre2-dev libutf8proc-dev
NEWEST_PACKAGES := fmt libhwy nlohmann_json cli11 minizip zlib gtest re2 libutf8proc
TEST_PACKAGES := pocl-opencl-icd graphviz fonts-dejavu-core chromium
SANITIZER_PACKAGES := clang-16 libclang-rt-16-dev llvm-16
LINT_PACKAGES := clang-format-14 clang-tidy-22
CPP_FILES = $(shell find include src python tests examples bench -name '*.cpp' -o -name '*.h')
REPLAYED := tests/opencl tests/ops tests/runtime/test_extreme_values.py tests/runtime/test_loop_caches.py
EXPORT_VENV := .cache/export-venv
DEPENDENTS := .cache/dependents
CONVERTERS := .cache/converters
OCR := .cache/ocr
SANITIZED_PACKAGE := $(abspath $(BUILD))-address/package
RUN := PYTHONPATH=python $(VENV)/bin/python
NINJA := cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: test-opencl test-tensorflow test-tensorflow-models
.PHONY: bench-bf16 bench-int8 bench-startup bench-generation
.PHONY: bench-architectures bench-convolutions
.PHONY: test-cuda test-oclgrind gpu-kit
.PHONY: demo test test-arm lint format bench bench-published operators build module packages lint-packages
.PHONY: test-races test-torch bench-pipelines
.PHONY: test-transformers record-models test-converters test-dependents
.PHONY: test-ray-serve bench-server
.PHONY: docs test-tutorials
.PHONY: wheel wheels test-wheel test-wheels test-git-install bench-build bench-serving bench-accuracy
.PHONY: test-asan test-asan-python test-tsan test-newest fuzz
.DELETE_ON_ERROR:
.NOTPARALLEL:

demo: module
	@$(RUN) examples/read_digits.py

test: build $(VENV)/test.installed
	@scripts/install_debian_packages.sh $(TEST_PACKAGES)
	$(BUILD)/tensorgraft_tests --gtest_brief=1
	$(RUN) -m pytest -q $(PYTEST)
	$(if $(PYTEST),,$(MAKE) test-opencl)

# The time goes into compiling kernels, which PoCL would otherwise do a second time for their size of group.
test-opencl: module $(VENV)/test.installed
	@scripts/install_debian_packages.sh pocl-opencl-icd
	POCL_WORK_GROUP_SPECIALIZATION=0 $(RUN) -m pytest -q -n $(JOBS) --device opencl -k "not reference and not split" \
	  $(REPLAYED) $(PYTEST)

test-tensorflow: module $(VENV)/tensorflow.installed
	$(RUN) -m pytest -q tests/formats/against_tensorflow -m "not slow" $(PYTEST)

test-tensorflow-models: module $(VENV)/tensorflow.installed
	$(RUN) -m pytest -q tests/formats/against_tensorflow -m slow $(PYTEST)

test-cuda: module $(VENV)/cuda.installed
	$(NINJA) --target cuda_stand_in
	$(RUN) -m pytest -q tests/cuda/against_nvidia $(PYTEST)

test-oclgrind: $(BUILD)/build.ninja
	@scripts/install_debian_packages.sh oclgrind ocl-icd-libopencl1
	$(NINJA) --target tensorgraft_command
	scripts/check_in_oclgrind.sh $(BUILD)/tensorgraft --except large

test-arm: packages
	@scripts/install_debian_packages.sh g++-aarch64-linux-gnu qemu-user
	cmake -S tests/arm -B $(BUILD)-arm -G Ninja
	cmake --build $(BUILD)-arm --parallel $(JOBS)
	qemu-aarch64 $(BUILD)-arm/kernel_tests --gtest_brief=1

test-newest: $(VENV)/build.installed
	micromamba create --quiet --yes --prefix $(abspath $(BUILD)-newest/libraries) --channel conda-forge $(NEWEST_PACKAGES)
	cmake -S . -B $(BUILD)-newest -G Ninja -DCMAKE_PREFIX_PATH=$(abspath $(BUILD)-newest/libraries) \
	  -DTENSORGRAFT_TESTS=ON -DTENSORGRAFT_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python \
	  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(abspath $(BUILD)-newest)
	cmake --build $(BUILD)-newest --parallel $(JOBS)
	$(BUILD)-newest/tensorgraft_tests --gtest_brief=1

# The sanitizer of GCC 12 cannot cope with the address randomisation of newer kernels.
test-races: $(BUILD)/build.ninja
	$(NINJA) --target flow_tsan_tests
	setarch -R $(BUILD)/flow_tsan_tests --gtest_brief=1

test-asan: $(BUILD)-address/build.ninja
	cmake --build $(BUILD)-address --parallel $(JOBS) --target tensorgraft_tests
	setarch -R $(BUILD)-address/tensorgraft_tests --gtest_brief=1

# The interpreter lies in the environment so that it finds the packages. It leaves its objects behind at exit, so leaks
# are left to test-asan.
test-asan-python: build $(BUILD)-address/build.ninja $(VENV)/test.installed
	cmake $(BUILD)-address -DTENSORGRAFT_PYTHON=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python \
	  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(abspath $(BUILD))-address/module
	cmake --build $(BUILD)-address --parallel $(JOBS) --target _native sanitized_python
	cp $(BUILD)-address/python/sanitized_python $(VENV)/bin
	rm -rf $(SANITIZED_PACKAGE) && cp -r python $(SANITIZED_PACKAGE)
	ln -sfn $(CURDIR)/include $(BUILD)-address/include
	cp $(BUILD)-address/module/_native.*.so $(SANITIZED_PACKAGE)/tensorgraft
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONPATH=$(SANITIZED_PACKAGE) setarch -R \
	  $(VENV)/bin/sanitized_python -m pytest -q --capture=sys -o pythonpath="tests bench examples" -m "not plain_build" $(PYTEST)

test-tsan: $(BUILD)-thread/build.ninja
	cmake --build $(BUILD)-thread --parallel $(JOBS) --target tensorgraft_tests
	setarch -R $(BUILD)-thread/tensorgraft_tests --gtest_brief=1

fuzz: $(BUILD)-address/build.ninja | .cache/fuzz/seeds
	cmake --build $(BUILD)-address --parallel $(JOBS) --target $(FUZZ:%=fuzz_%)
	scripts/fuzz.sh $(BUILD)-address .cache/fuzz $(FUZZ_SECONDS) $(FUZZ)

test-torch: module $(EXPORT_VENV)/installed
	$(EXPORT_VENV)/bin/pip install --quiet --disable-pip-version-check -r requirements/torch.txt
	$(EXPORT_VENV)/bin/python -m pytest -q tests/flow/test_compat_dataflow.py tests/flow/test_flow_ray.py \
	  -k "sample and torch" $(PYTEST)

test-transformers: module $(EXPORT_VENV)/installed
	@scripts/install_debian_packages.sh espeak-ng
	$(EXPORT_VENV)/bin/pip install --quiet --disable-pip-version-check -r requirements/torch.txt
	$(EXPORT_VENV)/bin/python -m pytest -q tests/text/against_transformers $(PYTEST)

test-dependents: module $(DEPENDENTS)/installed
	@scripts/install_debian_packages.sh espeak-ng
	PYTHONPATH=python:$(DEPENDENTS) $(EXPORT_VENV)/bin/python -m pytest -q tests/python/under_packages $(PYTEST)

test-tutorials: module $(VENV)/test.installed
	@scripts/install_debian_packages.sh curl graphviz
	$(RUN) -m pytest -q tests/examples/tutorials $(PYTEST)

docs: module $(VENV)/docs.installed
	NO_MKDOCS_2_WARNING=1 $(RUN) -m mkdocs build --site-dir $(BUILD)/site

record-models: $(EXPORT_VENV)/installed
	$(EXPORT_VENV)/bin/pip install --quiet --disable-pip-version-check -r requirements/torch.txt
	$(EXPORT_VENV)/bin/python tests/models/record_transformers.py

test-ray-serve: module $(VENV)/ray-serve.installed
	$(RUN) -m pytest -q tests/serve/on_ray $(PYTEST)

wheels: $(VENV)/package.installed
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) scripts/build_wheels.sh $(VENV) $(BUILD)-wheels $(WHEEL_PYTHONS)

wheel: $(VENV)/package.installed
	$(MAKE) wheels WHEEL_PYTHONS=$$($(VENV)/bin/python -c 'import sys; print("3.%d" % min(sys.version_info.minor, 12))')

test-wheel: wheel $(VENV)/tensorflow.installed $(EXPORT_VENV)/installed
	@scripts/install_debian_packages.sh espeak-ng
	$(VENV)/bin/python scripts/check_wheel.py dist --torch $(EXPORT_VENV)/bin/python

test-wheels: wheels
	@scripts/install_debian_packages.sh espeak-ng
	micromamba create --quiet --yes --prefix $(abspath $(BUILD)-wheels)/python-$(NEWEST_PYTHON) \
	  --channel conda-forge python=$(NEWEST_PYTHON)
	for version in $(WHEEL_PYTHONS) $(NEWEST_PYTHON); do \
	  $(VENV)/bin/python scripts/check_wheel.py dist --python $(BUILD)-wheels/python-$$version/bin/python || exit; \
	done

test-git-install: $(VENV)/bin/pip
	@scripts/install_debian_packages.sh espeak-ng
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(VENV)/bin/python scripts/check_wheel.py git+file://$(CURDIR)

gpu-kit:
	$(MAKE) wheels WHEEL_PYTHONS=$(patsubst python%,%,$(notdir $(GPU_PYTHON)))
	rm -rf dist/gpu-kit && mkdir dist/gpu-kit
	cp dist/tensorgraft-*.whl bench/*.py dist/gpu-kit

lint: $(BUILD)/build.ninja $(VENV)/lint.installed lint-packages
	$(VENV)/bin/ruff format --check --quiet
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/mypy
	@clang-format-14 --dry-run -Werror $(CPP_FILES)
	cmake $(BUILD) >/dev/null
	$(RUN) scripts/clang_tidy.py $(BUILD) --jobs $(JOBS)

format: $(VENV)/lint.installed lint-packages
	$(VENV)/bin/ruff check --quiet --fix-only
	$(VENV)/bin/ruff format --quiet
	@clang-format-14 -i $(CPP_FILES)

test-converters: module $(VENV)/classical.installed
	$(RUN) scripts/check_converters.py

bench: module $(VENV)/bench.installed | $(MODELS)/boosting_row.npz $(MODELS)/yolo_qoperator_7bit.json
	$(RUN) bench/run.py --models $(MODELS) --save $(BUILD)/bench.json $(BENCH)
	@$(RUN) bench/report.py $(BUILD)/bench.json --chart $(BUILD)/bench.svg > $(BUILD)/bench.md
	$(if $(BENCH),,$(MAKE) bench-generation)

bench-generation: module $(VENV)/bench.installed | $(GENAI)/$(DECODER)
	$(RUN) bench/generation_speed.py $(GENAI)/$(DECODER) $(BENCH)
	$(RUN) bench/generation_batching.py $(GENAI)/$(DECODER)/model.onnx

bench-published: module $(VENV)/bench.installed | $(PUBLISHED)
	$(RUN) bench/run.py --models $(PUBLISHED) $(BENCH)

bench-architectures: module $(VENV)/bench.installed | $(DEPLOYED)
	$(RUN) bench/run.py --models $(DEPLOYED) $(BENCH)

bench-convolutions: module $(VENV)/bench.installed
	$(RUN) bench/convolutions.py $(BUILD)/convolutions
	$(RUN) bench/run.py --models $(BUILD)/convolutions $(BENCH)

bench-accuracy: module $(VENV)/bench.installed | $(ACCURACY) $(GENAI)/$(DECODER)
	$(RUN) bench/accuracy.py $(ACCURACY) --genai $(GENAI)/HuggingFaceTB/SmolLM2-135M-Instruct/model.onnx $(BENCH)

bench-bf16: module $(VENV)/bench.installed | $(MODELS)
	$(RUN) bench/bfloat16.py --models $(MODELS) $(BENCH)

bench-int8: module $(VENV)/bench.installed | $(MODELS) $(PUBLISHED)
	$(CC) -O2 -shared -fPIC bench/only_avx2.c -o $(BUILD)/only_avx2.so
	for library in "" $(abspath $(BUILD))/only_avx2.so; do \
	  LD_PRELOAD=$$library $(RUN) bench/int8.py --models $(MODELS) $(BENCH) && \
	  LD_PRELOAD=$$library $(RUN) bench/run.py --models $(PUBLISHED) '*_7bit' $(BENCH) || exit; \
	done

bench-startup: module $(VENV)/bench.installed | $(MODELS)
	$(RUN) bench/startup.py $(MODELS)/vit_b16.onnx $(BENCH)

bench-pipelines: module $(VENV)/test.installed
	$(NINJA) --target flow_hops
	$(RUN) bench/pipelines.py --cpp $(BUILD)/flow_hops $(BENCH)

bench-serving: module $(VENV)/test.installed
	$(RUN) bench/overhead.py
	$(RUN) bench/scaling.py
	$(RUN) bench/soak.py

bench-server: module $(VENV)/test.installed
	$(RUN) bench/server.py $(BENCH)
	$(RUN) bench/server_soak.py

bench-build: $(VENV)/build.installed
	rm -rf $(BUILD)-timed
	$(VENV)/bin/python bench/build_time.py $(BUILD)-timed --jobs $(JOBS) -DTENSORGRAFT_TESTS=ON -DTENSORGRAFT_UNITY=$(UNITY)

operators: module
	$(RUN) scripts/list_operators.py > $(BUILD)/operators.md
	mv $(BUILD)/operators.md docs/operators.md
	$(RUN) scripts/generate_ops.py

build: $(BUILD)/build.ninja
	$(NINJA)

module: $(BUILD)/build.ninja
	$(NINJA) --target _native

packages:
	@scripts/install_debian_packages.sh $(BUILD_PACKAGES)

lint-packages:
	@scripts/install_debian_packages.sh $(LINT_PACKAGES)

$(BUILD)/build.ninja: | $(VENV)/build.installed
	cmake -S . -B $(BUILD) -G Ninja -DTENSORGRAFT_TESTS=ON -DTENSORGRAFT_PYTHON=ON -DTENSORGRAFT_UNITY=$(UNITY) \
	  -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python

$(BUILD)-%/build.ninja: | packages
	@scripts/install_debian_packages.sh $(SANITIZER_PACKAGES)
	cmake -S . -B $(@D) -G Ninja -DCMAKE_CXX_COMPILER=clang++-16 -DTENSORGRAFT_TESTS=ON -DTENSORGRAFT_SANITIZER=$* \
	  -DTENSORGRAFT_UNITY=$(UNITY)

.cache/fuzz/seeds:
	$(MAKE) module $(VENV)/test.installed
	$(RUN) tests/fuzz/seeds.py $@.partial
	mv $@.partial $@

$(VENV)/bin/pip: | packages
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: $(wildcard requirements/*.txt) | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r requirements/$*.txt
	@touch $@

# PyTorch takes gigabytes and wants other versions of our packages, so it has an environment of its own.
$(EXPORT_VENV)/installed: requirements/export.txt | packages
	$(PYTHON) -m venv $(EXPORT_VENV)
	$(EXPORT_VENV)/bin/pip install --quiet --disable-pip-version-check -r requirements/export.txt
	@touch $@

$(DEPENDENTS)/installed $(CONVERTERS)/installed $(OCR)/installed: .cache/%/installed: requirements/%.txt | $(EXPORT_VENV)/installed
	rm -rf $(@D)
	$(EXPORT_VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps --target $(@D) -r $<
	@touch $@

# A folder of models gets its name once it is complete.
$(MODELS):
	$(MAKE) $(EXPORT_VENV)/installed
	$(EXPORT_VENV)/bin/python bench/export.py $@.partial
	mv $@.partial $@

# Each of these two is the last file that its scripts write.
$(MODELS)/yolo_qoperator_7bit.json: | $(MODELS)
	$(MAKE) $(CONVERTERS)/installed $(OCR)/installed $(VENV)/bench.installed
	PYTHONPATH=$(CONVERTERS):$(OCR) $(EXPORT_VENV)/bin/python bench/everyday.py $(MODELS)
	$(VENV)/bin/python bench/quantised.py $(MODELS) $(MODELS) yolo_qdq_7bit yolo_qoperator_7bit

$(MODELS)/boosting_row.npz: | $(MODELS)
	$(MAKE) $(VENV)/classical.installed
	$(VENV)/bin/python bench/classical.py $(MODELS)

$(GENAI)/$(DECODER):
	$(MAKE) $(EXPORT_VENV)/installed
	ORT_DISABLE_TELEMETRY=1 $(EXPORT_VENV)/bin/python -m onnxruntime_genai.models.builder -e cpu -p int4 \
	  -m $(DECODER) -o $@.partial -c $(GENAI)/downloads --extra_options hf_token=false
	mv $@.partial $@

$(ACCURACY):
	$(MAKE) $(EXPORT_VENV)/installed
	$(EXPORT_VENV)/bin/pip install --quiet --disable-pip-version-check --no-deps -r requirements/accuracy.txt
	$(EXPORT_VENV)/bin/python bench/accuracy_models.py $@.partial
	mv $@.partial $@

$(DEPLOYED):
	$(MAKE) module $(CONVERTERS)/installed $(VENV)/tensorflow.installed
	PYTHONPATH=$(CONVERTERS) $(EXPORT_VENV)/bin/python bench/export_deployed.py $@.partial
	PYTHONPATH=python:$(CONVERTERS) $(VENV)/bin/python bench/export_keras.py $@.partial
	mv $@.partial $@

$(PUBLISHED): | $(MODELS)/yolo_qoperator_7bit.json
	$(MAKE) $(EXPORT_VENV)/installed
	$(EXPORT_VENV)/bin/python bench/architectures.py $@.partial
	$(VENV)/bin/python bench/quantised.py $(MODELS) $@.partial
	$(VENV)/bin/python bench/published.py $@.partial \
	  minilm_quantized minilm_fp16_converted piper_ljspeech kokoro kokoro_given_phases
	$(EXPORT_VENV)/bin/python bench/published.py $@.partial \
	  t5_small_encoder t5_small_decoder distilgpt2 faster_rcnn_seeded
	mv $@.partial $@
