# Shared by the scripts: where things are, and which PostgreSQL to use. Sourced from the top folder.
# shellcheck shell=sh disable=SC2034

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }

# Stops, and asks the user to install some Debian packages. We never do, since that can upgrade others.
ask_for() {
    command -v apt-get >/dev/null || die "please install your system's equivalent of these Debian packages: $*"
    die "please run this as root, and try again: apt-get install --no-install-recommends $*"
}

VERSION=$(sed -n "s/^default_version = '\(.*\)'/\1/p" snowflake_id.control)
TARGET=${CARGO_TARGET_DIR:-$PWD/target}
# Cargo's profile. scripts/sandbox chooses one that builds faster.
PROFILE=${SNOWFLAKE_ID_PROFILE:-release}

# The work folder holds unpacked packages and private copies of PostgreSQL. It is outside the checkout,
# because a server that root starts runs as another user and must read it. It is always a folder that
# we made, because the scripts and `make clean` delete what is in it.
WORK=${SNOWFLAKE_ID_TMPDIR:-/var/tmp}/snowflake_id-$(id -u)
umask 022
mkdir -p "$WORK"
[ "$(find "$WORK" -maxdepth 0 -type d -user "$(id -u)")" ] ||
    die "$WORK is not a folder of yours; set SNOWFLAKE_ID_TMPDIR to work somewhere else"

# Adds the programs that scripts/unpack has unpacked to the PATH, after the system's own.
use_unpacked() {
    for folder in "$WORK"/*/wrappers; do
        case :$PATH: in *:"$folder":*) ;; *) PATH=$PATH:$folder ;; esac
    done
}
use_unpacked

# Prints a search path for the shared libraries in a folder that scripts/unpack has filled.
libraries_in() { echo "$1/usr/lib/$(uname -m)-linux-gnu:$1/lib/$(uname -m)-linux-gnu:$1/usr/lib"; }

has_headers() { [ -e "$("$PG_CONFIG" --includedir-server)/postgres.h" ]; }

has_openssl() { [ -n "${OPENSSL_DIR:-}${OPENSSL_LIB_DIR:-}" ] || pkg-config --exists openssl 2>/dev/null; }

# Prints the path of the newest libclang on the system that has its own headers, such as stddef.h, or
# prints nothing. A libclang without them cannot read PostgreSQL's headers. A complete libclang must be
# used, because pgrx may hand its headers to an unpacked libclang, which then sees two sets and fails.
# Usage: system_libclang ROOT
system_libclang() {
    for header in "$1"/usr/lib*/clang/*/include/stddef.h "$1"/usr/lib/llvm-*/lib/clang/*/include/stddef.h; do
        llvm=${header##*/clang/}
        llvm=${llvm%%[./]*}
        for library in "$1/usr/lib/$(uname -m)-linux-gnu/libclang-$llvm".so.* "$1"/usr/lib*/libclang.so."$llvm"*; do
            [ ! -e "$header" ] || [ ! -e "$library" ] || echo "$llvm $library"
        done
    done | sort -n | sed -n '$s/^[0-9]* //p'
}

has_libclang() { [ -e "${LIBCLANG_PATH:-}" ] || [ -n "$(system_libclang '')" ]; }

# Prints the major version of a pg_config, such as 15.
major_of() { "$1" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/'; }

# Sets PG_CONFIG to a full path, MAJOR to its major version, and BUILT to the folder for its build.
# If the user named no server and the system has none, a server is downloaded into the work folder.
find_postgres() {
    [ -n "${PG_CONFIG:-}" ] || PG_CONFIG=$(scripts/find-postgres "${PG:-}") || exit
    found=$(command -v "$PG_CONFIG") || die "PG_CONFIG names $PG_CONFIG, which is not a program"
    PG_CONFIG=$found
    MAJOR=$(major_of "$PG_CONFIG")
    case $MAJOR in
    1[4-8]) ;;
    *) die "$PG_CONFIG is PostgreSQL $MAJOR, and snowflake_id needs 14 to 18" ;;
    esac
    export PG_CONFIG
    BUILT=$TARGET/pg$MAJOR
    [ "$PROFILE" = release ] || BUILT=$BUILT-$PROFILE
}

# Exports the variables that cargo needs to build against PG_CONFIG.
use_postgres() {
    scripts/need compiler
    find_postgres
    scripts/need headers
    export PGRX_PG_CONFIG_PATH="$PG_CONFIG"
    has_headers || export PGRX_INCLUDEDIR_SERVER="$WORK/headers-$MAJOR/usr/include/postgresql/$MAJOR/server"
    if ! has_openssl; then
        OPENSSL_LIB_DIR=$WORK/libssl/usr/lib/$(uname -m)-linux-gnu
        export OPENSSL_LIB_DIR OPENSSL_INCLUDE_DIR="$WORK/libssl/usr/include"
    fi
    if ! has_libclang; then
        LIBCLANG_PATH=$WORK/clang/usr/lib/$(uname -m)-linux-gnu
        export LD_LIBRARY_PATH="$LIBCLANG_PATH${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # Debian's clangd brings clang's headers without libclang. The unpacked one must not see both sets.
        [ ! -e /usr/include/clang ] || export BINDGEN_EXTRA_CLANG_ARGS="-nobuiltininc ${BINDGEN_EXTRA_CLANG_ARGS:-}"
    elif [ ! -e "${LIBCLANG_PATH:-}" ]; then
        LIBCLANG_PATH=$(system_libclang '')
    fi
    export LIBCLANG_PATH
}

# Prints a checksum of what a build is made from: the server's version and location, and the names
# and contents of the source files. File times would not show a file that was deleted or put back.
build_inputs() {
    {
        echo "$MAJOR $("$PG_CONFIG" --bindir)"
        find -L src sql/install sql/snowflake_id--*.sql build.rs Cargo.toml Cargo.lock snowflake_id.control \
            scripts/build scripts/join-sql -type f ! -name '.*' -exec sha256sum {} + | LC_ALL=C sort
    } | sha256sum | cut -d ' ' -f 1
}

# Sets LIBRARY and EXTENSION to the folders that we install into, and creates them. Sets SUDO to "sudo"
# if this user cannot write there.
prepare_destination() {
    LIBRARY=${DESTDIR:-}$("$PG_CONFIG" --pkglibdir)
    EXTENSION=${DESTDIR:-}$("$PG_CONFIG" --sharedir)/extension
    SUDO=
    for folder in "$LIBRARY" "$EXTENSION"; do
        if ! mkdir -p "$folder" 2>/dev/null || [ ! -w "$folder" ]; then
            command -v sudo >/dev/null || die "cannot write to $folder; run this as its owner"
            say "Using sudo to write to $folder"
            SUDO=sudo
            sudo mkdir -p "$folder"
        fi
    done
}
