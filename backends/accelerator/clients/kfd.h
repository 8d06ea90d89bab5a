/* AMD's compute processes, which share /dev/kfd. KFD lists them by host pid, for anyone to read. */
#pragma once

#include "backends/accelerator/devices.h"

/* KFD has ids of its own: one for a card, or for each of its partitions. */
void kfd_find_ids(struct cards *cards, const struct sysroot *root);
void kfd_read_clients(struct cards *cards, const struct sample_context *ctx);
