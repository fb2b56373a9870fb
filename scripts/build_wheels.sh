#!/bin/sh
# build_wheels.sh VENV FOLDER VERSION...
#
# Writes a source distribution to dist/, and builds a manylinux_2_28 wheel from it for each version of Python. That of
# 3.12 serves the later ones too. VENV has requirements/package.txt, and FOLDER keeps the tools from run to run.
set -eu

venv=$(cd "$1" && pwd)
work=$(mkdir -p "$2" && cd "$2" && pwd)
shift 2
machine=$(uname -m)
toolchain=$work/toolchain
source=$work/source

if ! command -v micromamba >/dev/null; then
  echo "Wheels for other machines need micromamba: see https://mamba.readthedocs.io" >&2
  echo "A wheel for this machine alone does not: run \`pip wheel .\`" >&2
  exit 1
fi

# create PREFIX PACKAGE...
create() {
  prefix=$1
  shift
  [ "$(cat "$prefix/packages" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" > "$prefix/packages"
}

# GCC 12, set up to link with glibc 2.28. These builds of RE2 and utf8proc need no more than that, and go into the wheel.
subdir=linux-$(echo "$machine" | sed s/x86_64/64/)
create "$toolchain" "gxx_$subdir=12.4" "sysroot_$subdir=2.28" re2=2022.06.01 libutf8proc=2.9.0
# The other libraries are the system's, which the tests ran on: headers, and archives of plain C. They are linked
# one by one, as /usr/include would bring in the headers of a newer glibc.
for name in fmt hwy protozero nlohmann CLI minizip zlib.h zconf.h; do
  [ ! -e "/usr/include/$name" ] || ln -sfn "/usr/include/$name" "$toolchain/include/$name"
done
for name in libminizip.a libz.a; do
  archive=$(c++ -print-file-name=$name)
  [ ! -e "$archive" ] || ln -sfn "$archive" "$toolchain/lib/$name"
done

rm -rf "$source" "$work/built" "$work/repaired"
"$venv/bin/python" -m build --quiet --no-isolation --sdist --outdir "$work/built"
mkdir "$source"
tar -xf "$work"/built/*.tar.gz -C "$source" --strip-components 1

# Every Python shares one build folder, so only the bindings are compiled again. For that they must share one copy of
# scikit-build-core too, or it would clear the folder. The oldest Python needs the most packages.
rm -rf "$work/backend"
"$venv/bin/pip" install --quiet --disable-pip-version-check --target "$work/backend" --python-version 3.10 \
  --only-binary :all: -r requirements/wheel-backend.txt

export PATH="$venv/bin:$PATH"
export CXX="$toolchain/bin/$machine-conda-linux-gnu-g++"
# The C++ library of manylinux_2_28 is older than C++20, so the module has its own, which it keeps hidden. The unwinder
# stays shared, and so exceptions pass between the module and a plug-in.
export LDFLAGS="-static-libstdc++"
export CMAKE_ARGS="-DCMAKE_PREFIX_PATH=$toolchain -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF -DTENSORGRAFT_HAS_MOLD=OFF"
for version in "$@"; do
  create "$work/python-$version" "python=$version" "numpy>=2"
  (cd "$source" && PYTHONPATH=$work/backend "$work/python-$version/bin/python" -m build \
    --no-isolation --skip-dependency-check --wheel --outdir "$work/built")
done

# This copies in RE2 and utf8proc, and refuses a wheel that needs anything newer than its tag allows.
LD_LIBRARY_PATH=$toolchain/lib auditwheel repair --plat "manylinux_2_28_$machine" --only-plat \
  --wheel-dir "$work/repaired" "$work"/built/*.whl
for wheel in "$work"/repaired/*.whl; do
  case $wheel in *-abi3-*) abi3audit --strict "$wheel" ;; esac
done

mkdir -p dist
rm -f dist/tensorgraft-*.whl dist/tensorgraft-*.tar.gz
mv "$work"/built/*.tar.gz "$work"/repaired/*.whl dist
ls -l dist
