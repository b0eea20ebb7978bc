#!/usr/bin/env bash
# Installs Bochs and builds DIR/boot.iso, the Linux guest of tests/support/emulator.py (Debian 12).
# Usage: emulator.sh DIR, after apt-get update.
set -euo pipefail

dir=$(realpath -m "${1:?usage: emulator.sh DIR}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

packages=(bochs bochs-term bochsbios vgabios genisoimage kmod)
if [[ $(dpkg-query -Wf '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u) != installed ]]; then
  sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${packages[@]}"
fi

# The guest's packages are only unpacked. The cloud kernel has the fewest drivers to start.
kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
version=${kernel#linux-image-}
apt-get download "$kernel" busybox-static isolinux syslinux-common
for deb in *.deb; do dpkg -x "$deb" debs; done

mkdir -p iso root/{bin,dev,modules,proc,tmp,work}
cp debs/bin/busybox root/bin/
# The disk's drivers, numbered in the order they must load.
/sbin/depmod -b debs "$version"
/sbin/modprobe -d debs -S "$version" -C /dev/null --show-depends -a ata_piix sd_mod |
  awk '$1 == "insmod" && !seen[$2]++ { printf "%s root/modules/%02d.ko\n", $2, NR }' | xargs -L1 cp
# Checking their signatures is slow; without its 28-byte end marker a module counts as unsigned.
truncate -s -28 root/modules/*

# On the way in, the disk holds a line with a length in MiB and, from 1 MiB on, a tar of that length
# with work/ and script. On the way back it holds a tar of out/.
cat >root/init <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
for module in /modules/*; do insmod "$module"; done
until [ -b /dev/sda ]; do sleep 0.01; done
read -r length </dev/sda
dd if=/dev/sda bs=1M skip=1 count="$length" status=none | tar -x &&
  cd /work && mkdir -p out && sh /script </dev/null && tar -cf /dev/sda out
status=$?
sync
echo "emulator: exit status $status"
stty onlcr # Changing a terminal setting waits until the console has sent everything.
poweroff -f
INIT
chmod +x root/init
(cd root && find . | bin/busybox cpio -o -H newc -R 0:0) >iso/initrd

# shellcheck disable=SC2054 # The commas belong to the kernel's options.
options=(
  console=ttyS0,115200 quiet
  # Bochs 2.7 misreports the size of the compacted XSAVE area, and Linux would then turn AVX off.
  clearcpuid=xsaves,xsavec
  # The real rate of the time stamp counter (`ips` in emulator.py); CPUID claims 3.5 GHz.
  tsc_early_khz=100000
  # Work that only slows the boot.
  mitigations=off nokaslr cryptomgr.notests init_on_alloc=0
  initcall_blacklist=trace_eval_init,tracer_init_tracefs,ftrace_check_for_weak_functions,slab_sysfs_init
  # On a panic, reset at once by a triple fault, which ends Bochs.
  panic=-1 reboot=triple
)
cp "debs/boot/vmlinuz-$version" iso/vmlinuz
cp debs/usr/lib/ISOLINUX/isolinux.bin debs/usr/lib/syslinux/modules/bios/ldlinux.c32 iso/
echo "default vmlinuz initrd=initrd ${options[*]}" >iso/isolinux.cfg
mkdir -p "$dir"
genisoimage -quiet -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table -o "$dir/boot.iso" iso
