/* The `file` and `stdout` channels, written off the loop. */
#pragma once

#include "coordinator/delivery/action.h"

struct event_base;
typedef struct FileChannels FileChannels;
typedef void FileWrittenFn(void *context, const uint64_t *tickets, size_t count,
                           const Outcome *outcome);

FileChannels *file_channels_new(struct event_base *base, FileWrittenFn *done, void *context);
/* Waits for the writes under way, and calls done no more. */
void file_channels_destroy(FileChannels **file_channels);
/* Copies what it needs, and appends line and a newline. done is called on the loop once the line
 * is synced or has failed. Lines for one file share a sync; a stuck file delays no other. */
void file_channels_write(FileChannels *file_channels, const Channel *channel, uint64_t ticket,
                         Str line);
