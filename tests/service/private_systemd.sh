# Process 1 of private namespaces: a real systemd that manages a throwaway copy of /etc, /opt, /usr/local and /var.
# Its cgroup tree is a dummy, so memory, device and address limits are read but not enforced.
set -eu
[ $$ = 1 ] || exit 1
ip link set lo up
mount -t tmpfs run /run
for folder in /etc /opt /usr/local /var; do
    mkdir -p "/run/upper$folder" "/run/work$folder"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=/run/upper$folder,workdir=/run/work$folder" $folder
done
for folder in "$@"; do
    mount --bind -o ro "$folder" "$folder"
done
rm -rf /opt/carmood /etc/carmood /var/{lib,cache}/carmood /etc/systemd/system
mkdir -p /run/systemd/system /etc/systemd/system
printf '[Unit]\nDescription=Nothing\n' >/etc/systemd/system/default.target

mount -t tmpfs cgroup /sys/fs/cgroup
for group in . init.scope app.slice app.slice/{carmood,carmood-can}.service app.slice/app-modprobe.slice{,/modprobe@snd.service}; do
    mkdir -p /sys/fs/cgroup/systemd/$group
    ln -s /dev/null /sys/fs/cgroup/systemd/$group/cgroup.procs
done

# As process 1 systemd would tune the kernel, so this is a user manager with the system's folders.
env -i HOME=/var/lib XDG_RUNTIME_DIR=/run XDG_CACHE_HOME=/var/cache XDG_CONFIG_HOME=/var/lib XDG_STATE_HOME=/var/lib \
    SYSTEMD_UNIT_PATH=/etc/systemd/system /lib/systemd/systemd --user --log-target=console >&2 &
until systemctl --quiet is-active default.target 2>/dev/null; do
    kill -0 $!
    sleep 0.1
done
chmod 777 /run/systemd/notify
echo ready
read -r _ || systemctl stop 'carmood*'
