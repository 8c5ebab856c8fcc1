/*
 * Runs Python from a library. It names two of Python's variables, so the linker moves them into the program.
 */

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern volatile char _PyRuntime, PyCode_Type;
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	(void)_PyRuntime;
	(void)PyCode_Type;
	return Py_BytesMain(argc, argv);
}
