#!/bin/sh
# Installs this unpacked tarball into the PG_CONFIG server, below DESTDIR if that is set.
set -eu
: "${PG_CONFIG:=pg_config}" "${DESTDIR:=}"
here=$(dirname "$0")

version=$("$PG_CONFIG" --version)
case $version in
"PostgreSQL @MAJOR@"[!0-9]*) ;;
*)
    echo "error: this is built for PostgreSQL @MAJOR@, and $PG_CONFIG is $version; set PG_CONFIG" >&2
    exit 1
    ;;
esac

# A running server may load the library at any moment, so it must never find half of one.
library=$DESTDIR$("$PG_CONFIG" --pkglibdir)/snowflake_id.so
install -D -m 755 "$here/snowflake_id.so" "$library.new"
mv -f "$library.new" "$library"
install -D -m 644 -t "$DESTDIR$("$PG_CONFIG" --sharedir)/extension" "$here"/extension/*
echo "Installed snowflake_id into $version"
