# What tests/install needs to install mmwd with no network: a second Python, uv, and a wheel of every dependency.
debian_packages git zsh fish
[[ -x $TOOLS/python3.13/bin/python3.13 ]] || micromamba create -qy -r "$TOOLS/mamba" -p "$TOOLS/python3.13" -c conda-forge python=3.13 pip
export MMWD_TEST_PYTHONS="$(readlink -f .venv/bin/python):$TOOLS/python3.13/bin/python3.13"
export MMWD_TEST_WHEELHOUSE=$TOOLS/wheelhouse
cmp -s requirements.lock "$MMWD_TEST_WHEELHOUSE/filled-from" || {
    for python in python3 "$TOOLS/python3.13/bin/python3.13"; do
        "$python" -m pip wheel -qq -w "$MMWD_TEST_WHEELHOUSE" -c requirements.lock . hatchling uv
    done
    rm "$MMWD_TEST_WHEELHOUSE"/mmwd-*.whl
    cp requirements.lock "$MMWD_TEST_WHEELHOUSE/filled-from"
}
# The proxy of packaging/compose.yaml. Debian's package would start a system service.
[[ -x $TOOLS/caddy/bin/caddy ]] || micromamba create -qy -r "$TOOLS/mamba" -p "$TOOLS/caddy" -c conda-forge caddy
export PATH="$PATH:$TOOLS/caddy/bin"
chmod -R a+rX "$TOOLS/python3.13" "$MMWD_TEST_WHEELHOUSE"
