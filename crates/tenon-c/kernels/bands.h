#pragma once
/* Layers that take turns on bands of rows. Between two of them lies a line buffer, which holds a few rows of a tensor.
 */

#include "base.h"

/* Drops the first rows of a line buffer, and moves the others to its start, in pieces that do not overlap. */
TN_OUTLINED void tn_drop_rows(void *lines, tn_size dropped, tn_size rows, tn_size row_bytes) {
    for (tn_size row = dropped; row < rows; row += dropped)
        tn_copy((char *)lines + (row - dropped) * row_bytes, (char *)lines + row * row_bytes,
                (size_t)(tn_least(dropped, rows - row) * row_bytes));
}
