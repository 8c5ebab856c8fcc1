/* restarting COUNT: as successive_jobs.py, with each job in an interpreter that is begun and ended for it. */
#include <stdio.h>
#include <stdlib.h>

void Py_Initialize(void);
int PyRun_SimpleStringFlags(const char *source, void *flags);
int Py_FinalizeEx(void);

int main(int argc, char **argv)
{
	for (long job = 0; argc > 1 && job < strtol(argv[1], NULL, 10); job++) {
		char source[256];

		snprintf(source, sizeof(source),
			 "import time\n"
			 "def job_%03ld():\n"
			 "    end = time.thread_time() + 0.02\n"
			 "    while time.thread_time() < end:\n"
			 "        for _ in range(2000):\n"
			 "            pass\n"
			 "job_%03ld()\n",
			 job, job);
		Py_Initialize();
		if (PyRun_SimpleStringFlags(source, NULL) < 0 || Py_FinalizeEx() < 0)
			return 1;
	}
	return 0;
}
