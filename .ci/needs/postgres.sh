# The hub's other database. Debian's package would start a system service.
[[ -x $TOOLS/postgres/bin/initdb ]] || micromamba create -qy -r "$TOOLS/mamba" -p "$TOOLS/postgres" -c conda-forge postgresql
chmod -R a+rX "$TOOLS/postgres" # It runs as a user who is not root.
export MMWD_TEST_POSTGRES=$TOOLS/postgres/bin
