#!/bin/sh
# Install or upgrade the carmood service from this checkout, and start it:
#
#     sudo systemd/install.sh [VOSK_MODEL_DIR]
#
# Without a model folder it fetches the English one. An existing config is kept. PYTHON names the interpreter, which
# must lie outside /home and /root; pip's own variables, such as PIP_NO_INDEX and PIP_FIND_LINKS, apply.
set -eu
umask 022

here=$(dirname "$(readlink -f "$0")")
prefix=/opt/carmood
model=${1-}
export XDG_DATA_HOME=$prefix/share

fail() {
    echo "install.sh: $1" >&2
    exit 2
}
case $model in -*) fail "usage: sudo $0 [VOSK_MODEL_DIR]" ;; esac
[ "$(id -u)" = 0 ] || fail "it installs a system service, so run it with sudo"
[ -z "$model" ] || [ -f "$model/am/final.mdl" ] || [ -f "$model/final.mdl" ] || fail "$model is no unpacked Vosk model"

[ -x $prefix/bin/pip ] || "${PYTHON:-/usr/bin/python3}" -m venv $prefix
$prefix/bin/python -m pip install "$here/.."

if [ -n "$model" ]; then
    # Copied before the old one goes, since the folder named may be the old one.
    rm -rf $prefix/vosk-model.new
    cp -RL "$model" $prefix/vosk-model.new
    rm -rf $prefix/vosk-model
    mv $prefix/vosk-model.new $prefix/vosk-model
    chmod -R a+rX $prefix/vosk-model
else
    $prefix/bin/carmood models fetch || echo "install.sh: the service will run on the voice alone" >&2
    [ ! -d $prefix/share ] || chmod -R a+rX $prefix/share
fi

install -D -m 644 "$here/carmood.sysusers" /etc/sysusers.d/carmood.conf
systemd-sysusers /etc/sysusers.d/carmood.conf
config=/etc/carmood/carmood.toml
[ -e $config ] || install -D -m 644 "$here/../configs/carmood.toml" $config
if [ -n "$model" ]; then
    sed -i "s|^# vosk_model = .*|vosk_model = \"$prefix/vosk-model\"|" $config
    grep -q "^vosk_model = \"$prefix/vosk-model\"" $config ||
        echo "install.sh: to use this model, set vosk_model = \"$prefix/vosk-model\" under [words] in $config" >&2
fi
install -D -m 644 "$here/carmood.service" /etc/systemd/system/carmood.service
[ -e /usr/local/bin/carmood ] || ln -s $prefix/bin/carmood /usr/local/bin/carmood

systemctl enable carmood
# No systemd runs in an image that is being built.
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl restart carmood
    echo "carmood is running. Let a user subscribe with: usermod -aG carmood USER"
fi
