#!/bin/sh
# Installs, upgrades or removes the Phonoscope service on Raspberry Pi OS or Debian.
set -eu
umask 022

HERE=$(dirname "$(readlink -f "$0")")
PROGRAM=/opt/phonoscope
SETTINGS=/etc/phonoscope
STATE=/var/lib/phonoscope
UNIT=/etc/systemd/system/phonoscope.service
COMMAND=/usr/local/bin/phonoscope

usage() {
    cat <<EOF
Usage: sudo $0 [FILE.whl]    install or upgrade, from this checkout or from a wheel
       sudo $0 --uninstall   remove the program; keep the settings and the results
       sudo $0 --purge       remove those too, for good
EOF
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

# False in a chroot, such as an image that is being built.
is_booted() { [ -d /run/systemd/system ]; }

install_packages() {
    wanted="python3-venv libportaudio2 libasound2-plugins libsndfile1 alsa-utils espeak-ng"
    if [ "$(dpkg --print-architecture)" = armhf ]; then
        # Some dependencies have no 32-bit wheel, and piwheels' builds link to the system.
        wanted="$wanted python3-dev build-essential cmake pkg-config libffi-dev libopenblas0"
    fi
    missing=
    for package in $wanted; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

check_python() {
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "Python 3.11 or later is needed; use Raspberry Pi OS 12 (Bookworm) or later"
    [ "$(dpkg --print-architecture)" = armhf ] || return 0
    [ "$(uname -m)" != armv6l ] ||
        fail "the model runtime has no build for a Pi 1 or the first Zero; use a Zero 2 or later"
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info >= (3, 12))' ||
        fail "the 32-bit model runtime needs Python 3.11; use the 64-bit system, or Bookworm"
}

# Beside the running release, which stays as it is until the new one has proved itself.
build_release() {
    /usr/bin/python3 -m venv "$release"
    set -- "$release/bin/python" -m pip install --quiet --no-cache-dir --prefer-binary "$1"
    # A 32-bit system often boots a 64-bit kernel, and pip would then pick the wrong runtime.
    if [ "$(dpkg --print-architecture)" = armhf ]; then set -- linux32 "$@"; fi
    "$@" || fail "pip could not install it; nothing was replaced"
    chmod 755 "$release"
}

create_account() {
    id phonoscope >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir "$STATE" --shell /usr/sbin/nologin phonoscope
    usermod --append --groups audio phonoscope
    install -d -m 700 "$STATE"
    chown -hR phonoscope:phonoscope "$STATE"
    install -d "$SETTINGS"
    [ -e "$SETTINGS/config.yaml" ] || install -m 644 "$HERE/config.yaml" "$SETTINGS/config.yaml"
}

# As the service's user and with its settings, so that this fails where the service would.
try_release() {
    (cd / && runuser -u phonoscope -- "$release/bin/phonoscope" analyze --workers 1 --json \
        --config "$SETTINGS/config.yaml" "$release"/lib/*/site-packages/phonoscope/samples/*.flac \
        >/dev/null) || fail "the new release does not run here; nothing was replaced"
}

point_to() {
    ln -sfn "$1" "$PROGRAM/next"
    mv -T "$PROGRAM/next" "$PROGRAM/current"
    install -m 644 "$1/phonoscope.service" "$UNIT"
}

restart_service() {
    is_booted || return 0
    systemctl daemon-reload
    # A service that someone has disabled stays stopped.
    if systemctl --quiet is-enabled phonoscope; then
        systemctl restart phonoscope
    else
        systemctl try-restart phonoscope
    fi
}

remove_other_releases() {
    for folder in "$PROGRAM"/release-*; do
        [ "$folder" = "$(readlink "$PROGRAM/current")" ] || rm -rf "$folder"
    done
}

install_or_upgrade() {
    [ -e "$1" ] || fail "$1: no such file"
    command -v systemctl >/dev/null || fail "systemd is needed; see deploy/Containerfile instead"
    install_packages
    check_python
    install -d "$PROGRAM"
    exec 9>"$PROGRAM/lock"
    flock -n 9 || fail "another installation is under way"
    trap remove_other_releases EXIT
    trap 'exit 1' HUP INT TERM
    previous=$(readlink "$PROGRAM/current" || true)
    release=$(mktemp -d "$PROGRAM/release-XXXXXX")
    build_release "$(readlink -f "$1")"
    cp "$HERE/phonoscope.service" "$release/"
    create_account
    try_release
    point_to "$release"
    ln -sfn "$PROGRAM/current/bin/phonoscope" "$COMMAND"
    [ -n "$previous" ] || systemctl --quiet enable phonoscope
    if ! restart_service; then
        [ -n "$previous" ] || fail "the service does not start; see journalctl -u phonoscope"
        point_to "$previous"
        restart_service || true
        fail "the new release does not start, so the old one is back; see journalctl -u phonoscope"
    fi
    cat <<EOF
Phonoscope is installed. It listens only once someone is enrolled.
  Settings:  $SETTINGS/config.yaml
  Check:     sudo phonoscope doctor
  Enrol:     sudo phonoscope enrol --subject ID
EOF
}

uninstall() {
    if [ -e "$UNIT" ]; then
        if is_booted; then systemctl stop phonoscope; fi
        systemctl --quiet disable phonoscope
    fi
    if [ -L "$COMMAND" ]; then rm "$COMMAND"; fi
    rm -rf "$UNIT" "$PROGRAM"
    if is_booted; then systemctl daemon-reload; fi
}

case "${1:-}" in
-h | --help) usage && exit ;;
--uninstall | --purge) ;;
-*) usage >&2 && exit 2 ;;
esac
[ $# -le 1 ] || { usage >&2 && exit 2; }
[ "$(id -u)" = 0 ] || fail "run it with sudo"

case "${1:-}" in
--uninstall)
    uninstall
    echo "Removed. $SETTINGS and $STATE are kept; --purge removes them."
    ;;
--purge)
    uninstall
    rm -rf "$SETTINGS" "$STATE"
    if id phonoscope >/dev/null 2>&1; then userdel phonoscope; fi
    echo "Removed, with the settings and the results."
    ;;
*) install_or_upgrade "${1:-$HERE/..}" ;;
esac
