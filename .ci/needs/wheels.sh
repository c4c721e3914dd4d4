# Each platform must get wheels of the locked versions, since few users can compile Rust or C++.
# onnxruntime has none for musl, nor for Python 3.14 on an Intel Mac, so semantic search is not asked for there.
for platform in {x86_64,aarch64}-{apple-darwin,manylinux_2_28,unknown-linux-musl}; do
    for python in 3.11 3.14; do
        extras=--all-extras
        [[ $platform == *musl || $platform/$python == x86_64-apple-darwin/3.14 ]] && extras=--extra=postgres
        echo "$extras --python-platform $platform --python-version $python"
    done
done | MACOSX_DEPLOYMENT_TARGET=14 xargs -L 1 -P 12 uv pip compile -q pyproject.toml -c requirements.lock --only-binary :all: >/dev/null &
# It mostly waits for the index, so it runs beside the tests.
trap "wait $! || exit 1" EXIT
