#define TUNE(name, value) (value)
#define TRACE(...) ((void)0)
#define TRACE_CANDIDATES(search) ((void)0)
