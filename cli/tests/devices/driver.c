// Stands in for the CUDA driver in tests. It runs each kernel with `$SASSURE run`, as a GPU of capability `$CAPABILITY`.
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ILLEGAL_ADDRESS = 700, CAPABILITY_MAJOR = 75 };

static size_t buffer_size;

static void save(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    fwrite(bytes, 1, size, file);
    fclose(file);
}

int cuInit(unsigned) { return getenv("CAPABILITY") ? 0 : 100; }
int cuDeviceGet(int *device, int) { return *device = 0; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "a mock") < 0; }
int cuDevicePrimaryCtxRetain(void **, int) { return 0; }
int cuCtxSetCurrent(void *) { return 0; }
int cuCtxSynchronize(void) { return getenv("FAULTS") ? ILLEGAL_ADDRESS : 0; }
int cuModuleGetFunction(void **, void *, const char *name) { return strcmp(name, "k0") != 0; }
int cuModuleUnload(void *) { return 0; }
int cuMemAlloc_v2(void **buffer, size_t size) { return !(*buffer = malloc(buffer_size = size)); }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }

int cuMemFree_v2(void *buffer) {
    free(buffer);
    return 0;
}

int cuGetErrorName(int code, const char **name) {
    *name = code == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_NO_DEVICE";
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
    int capability = atoi(getenv("CAPABILITY"));
    *value = attribute == CAPABILITY_MAJOR ? capability / 10 : capability % 10;
    return 0;
}

int cuModuleLoadData(void **, const Elf64_Ehdr *image) {
    size_t sections = image->e_shoff + image->e_shnum * image->e_shentsize;
    size_t segments = image->e_phoff + image->e_phnum * image->e_phentsize;
    save("mock.cubin", image, sections > segments ? sections : segments);
    return 0;
}

int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned shared,
                   void *, void **parameters, void **) {
    char command[16384];
    save("mock.in", *(void **)parameters[0], buffer_size);
    int length = sprintf(command,
                         "\"$SASSURE\" run mock.cubin --kernel k0 --threads 1 --block %u --shared %u --save 1=mock.out >&2"
                         " --arg buf=mock.in --arg zeros=%zu --arg bytes=",
                         threads, shared, buffer_size);
    for (size_t at = 0; at < buffer_size / threads; at++) {
        length += sprintf(command + length, "%02x", ((unsigned char *)parameters[2])[at]);
    }
    FILE *results = system(command) == 0 ? fopen("mock.out", "rb") : NULL;
    size_t count = results ? fread(*(void **)parameters[1], 1, buffer_size, results) : 0;
    return results && fclose(results) == 0 && count == buffer_size ? 0 : ILLEGAL_ADDRESS;
}
