// SPDX-License-Identifier: MIT
#include "libaccel/cpu/openblas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#define LIBRARY "libopenblas.so.0"

int openblas_load(struct openblas *blas, struct error *error)
{
	void *known = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD), *library;
	void (*set_threads)(int count);
	sigset_t all, old;

	/* Its threads inherit the mask, and must not take the application's signals. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	library = known ? known : dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!library)
		return fail(error, STATUS_UNSUPPORTED, "it needs OpenBLAS (libopenblas0): %s",
			    dlerror());
	blas->sgemm = dlsym(library, "cblas_sgemm");
	blas->dgemm = dlsym(library, "cblas_dgemm");
	blas->threads = dlsym(library, "openblas_get_num_threads");
	set_threads = dlsym(library, "openblas_set_num_threads");
	if (!blas->sgemm || !blas->dgemm || !blas->threads || !set_threads)
		return fail(error, STATUS_UNSUPPORTED,
			    "it needs OpenBLAS, but " LIBRARY " has no CBLAS");
	if (!known)
		set_threads(1);
	return 0;
}
