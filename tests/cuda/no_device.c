/* Lets onnxruntime's CUDA provider open a session on a machine without a GPU, so that it says which nodes it has no
   kernel for. Nothing is ever computed. The test adds every other CUDA function, as one that only reports success. */
#include <stdlib.h>

int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaMalloc(void **memory, size_t bytes) { *memory = malloc(bytes + 1); return 0; }
int cudaMallocHost(void **memory, size_t bytes) { return cudaMalloc(memory, bytes); }
const char *cudaGetErrorString(int error) { return "no device"; }
