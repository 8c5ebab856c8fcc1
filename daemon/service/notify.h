/* The protocol of sd_notify(3). Without a service manager that asks for it, nothing here does anything. */
#pragma once

#include "base/cleanup.h"

/* Sends lines such as "READY=1". It never waits, and a message that cannot be sent is lost. */
void notify(const char *format, ...) _printf_(1, 2);

/* How often to send "WATCHDOG=1", or 0 for never. */
uint64_t notify_watchdog_period(void);
