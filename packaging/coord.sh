#!/usr/bin/env bash
# The command `coord` of a wheel, which can hold no link to the program. It is for bash, because
# other shells drop the functions that a site exports, such as `module`.
own=$(readlink -f "$0")
prefix=${own%/*/*}
# Like that environment's pytest, it uses the environment without being activated.
if [[ -f $prefix/pyvenv.cfg && -x $prefix/bin/pytest && :$PATH: != *:$prefix/bin:* ]]; then
  PATH=$prefix/bin:$PATH
fi
exec "$prefix/lib/coord/coord" "$@"
