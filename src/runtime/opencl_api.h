#pragma once

// OpenCL 1.2, loaded at run time, and what it tells of its devices.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace tegula::runtime::opencl {

#define TEGULA_OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs)            \
    X(clGetDeviceIDs)              \
    X(clGetDeviceInfo)             \
    X(clCreateContext)             \
    X(clReleaseContext)            \
    X(clCreateCommandQueue)        \
    X(clReleaseCommandQueue)       \
    X(clCreateBuffer)              \
    X(clReleaseMemObject)          \
    X(clCreateProgramWithSource)   \
    X(clCreateProgramWithBinary)   \
    X(clBuildProgram)              \
    X(clGetProgramInfo)            \
    X(clGetProgramBuildInfo)       \
    X(clReleaseProgram)            \
    X(clCreateKernel)              \
    X(clSetKernelArg)              \
    X(clReleaseKernel)             \
    X(clEnqueueNDRangeKernel)      \
    X(clEnqueueWriteBuffer)        \
    X(clEnqueueReadBuffer)         \
    X(clEnqueueCopyBuffer)         \
    X(clEnqueueWriteBufferRect)    \
    X(clEnqueueReadBufferRect)     \
    X(clEnqueueCopyBufferRect)     \
    X(clEnqueueFillBuffer)         \
    X(clFlush)                     \
    X(clFinish)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define TEGULA_DECLARE_POINTER(name) decltype(&::name) name = nullptr;
    TEGULA_OPENCL_FUNCTIONS(TEGULA_DECLARE_POINTER)
#undef TEGULA_DECLARE_POINTER
};

/// Throws an Error if OpenCL is not installed.
const Api& api();

/// Throws an Error, "cannot ACTION: CAUSE", unless the status is success.
void check(cl_int status, std::string_view action);

/// The devices of every platform, GPUs first. Throws an Error if there is none.
std::vector<cl_device_id> all_devices();

/// Zero if the device does not tell.
template <class Value>
Value device_value(cl_device_id device, cl_device_info what) {
    Value value{};
    api().clGetDeviceInfo(device, what, sizeof value, &value, nullptr);
    return value;
}
std::string device_text(cl_device_id device, cl_device_info what);

device::Device description_of(cl_device_id device);

}  // namespace tegula::runtime::opencl
