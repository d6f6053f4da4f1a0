/* The child process that reads the GPUs, and the messages that it sends. */
#ifndef JM_COLLECT_GPU_READER_H
#define JM_COLLECT_GPU_READER_H

/* jobmeter becomes the reader when it is started under this name, with a period in milliseconds. */
#define JM_GPU_READER_NAME "jm-gpu"

/* Stands for / where GPUs' files in /sys, /proc and /dev are read. */
#define JM_GPU_ROOT_VARIABLE "JOBMETER_GPU_ROOT"
const char *jm_gpu_root(void);

/* Standard input is a stream socket. On it the reader sends a sample each period, and one for each
 * byte that it gets: the head, and then the GPUs, processes and Xids that it counts. It returns an
 * exit status when that closes, when there is no GPU, or when NVML must be loaded anew. */
int jm_gpu_reader_main(double period_seconds);

#endif
