// The files of a Linux system that a runtime and a database engine need, for a sandbox that hides all others.

/** The folders at the top that stay visible. A sandbox has a /dev of its own, and the others hold libraries. */
export const KEPT_AT_TOP = /^(dev|lib\w*|nix|gnu)$/;

/** Libraries, time zones, the number of processors, and the holders of file locks. */
export const SYSTEM_FILES = [
  ...["/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"],
  ...["/usr/share/zoneinfo", "/etc/localtime", "/sys/fs/cgroup", "/sys/devices/system/cpu", "/proc/locks"],
];
