/* The variables through which other projects' runtimes load a tool, and so our adapters. */
#pragma once

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define OMPT_VARIABLE "OMP_TOOL_LIBRARIES"
#define KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define KOKKOS_OLD_VARIABLE "KOKKOS_PROFILE_LIBRARY" /* the only one before Kokkos 3.7 */

/* What the recorder has put into the last two. */
#define MARKERS_KOKKOS_VARIABLE "METRIHOST_KOKKOS_TOOL"
