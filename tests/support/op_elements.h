/* The elements of a TF_Tensor as numbers. Written apart from base/convert.c, which the tests check. */
#pragma once

#include "tensorflow/c/c_api.h"

/* Holds any element exactly, 64-bit integers included. */
typedef long double _Complex number;

/* 0 if there is none. */
TF_DataType dtype_named(const char *name);
const char *dtype_name(TF_DataType dtype);
/* 0 for the types that are compared exactly. */
double usual_tolerance(TF_DataType dtype);

number get_number(const TF_Tensor *tensor, int64_t index);
void set_number(TF_Tensor *tensor, int64_t index, number value);
