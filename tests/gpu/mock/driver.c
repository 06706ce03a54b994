// Stands in for libcuda.so.1, with one device of compute capability 9.0.
int cuInit(unsigned flags);
int cuDeviceGet(int *device, int number);
int cuDeviceGetAttribute(int *value, int attribute, int device);

enum { INVALID_VALUE = 1, INVALID_DEVICE = 101, CAPABILITY_MAJOR = 75 };

int cuInit(unsigned flags) { return flags ? INVALID_VALUE : 0; }

int cuDeviceGet(int *device, int number) {
    *device = number;
    return number ? INVALID_DEVICE : 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == CAPABILITY_MAJOR ? 9 : 0;
    return device ? INVALID_DEVICE : 0;
}
