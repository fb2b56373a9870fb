#!/bin/sh
# Writes a source distribution to dist/, and a manylinux wheel that is built from it.
# The argument is a virtual environment with requirements/package.txt.
set -eu

venv=$1
tools=$(cd "$venv/bin" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM

"$tools/python" -m build --quiet --no-isolation --sdist --outdir "$work"
mkdir "$work/source"
tar -xf "$work"/*.tar.gz -C "$work/source" --strip-components 1

# With the compiler's name, the build folder and the environment as in a checkout, ccache has seen every file.
export CXX="${CXX:-c++}"
python=$tools/python
if [ "$venv" = .venv ]; then
  ln -s "$PWD/.venv" "$work/source/.venv"
  python=.venv/bin/python
fi
(cd "$work/source" && "$python" -m build --quiet --no-isolation --wheel -Cbuild-dir=build --outdir "$work")

# This checks which versions of the system's libraries the module needs, and names the wheel for them.
PATH=$tools:$PATH auditwheel repair --wheel-dir "$work/repaired" "$work"/*.whl 2>"$work/log" ||
  { cat "$work/log" >&2; exit 1; }
mkdir -p dist
rm -f dist/tensorgraft-*.whl dist/tensorgraft-*.tar.gz
mv "$work"/*.tar.gz "$work"/repaired/*.whl dist
ls -l dist
