/* TensorBoard event files. Each file is an attempt, and one tag's points are the steps. */
#ifndef JM_FORMATS_LOGS_TENSORBOARD_H
#define JM_FORMATS_LOGS_TENSORBOARD_H

#include "formats/logs/line.h"
#include "formats/training_log.h"

struct jm_tensorboard_reader;

/* NULL without memory. It keeps `facts` up to date. Damage is named by the record's number. */
struct jm_tensorboard_reader *jm_tensorboard_reader_create(struct jm_event_sink sink,
                                                           struct jm_damage_sink damage,
                                                           struct jm_log_facts *facts);
void jm_tensorboard_reader_destroy(struct jm_tensorboard_reader *board);

int jm_tensorboard_reader_feed(struct jm_tensorboard_reader *board, const char *bytes, size_t size,
                               bool live);
int jm_tensorboard_reader_next_file(struct jm_tensorboard_reader *board);
int jm_tensorboard_reader_finish(struct jm_tensorboard_reader *board);

#endif
