# shellcheck shell=dash
# Runs the host's command, leaves its output and status in the shared folder /job, and stops the guest.
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 PYPERFD_DISPOSABLE_GUEST=1
/bin/sh /job/command </dev/null >/job/output 2>&1
echo $? >/job/status
/busybox sync
/busybox reboot -f
