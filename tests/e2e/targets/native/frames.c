/* Stack frames of each shape. It needs no header, so that it builds for any architecture. */
void use(void *memory);
double measure(double value);

int leaf(int value)
{
	return value * 3;
}

int saves_registers(int a, int b, int c, int d)
{
	use(0);
	use(0);
	return a * b + c * d;
}

double saves_floats(double a, double b)
{
	return measure(a) * b + measure(b) * a;
}

void large(void)
{
	char memory[100000];

	use(memory);
}

void variable(int size)
{
	char memory[size];

	use(memory);
}

void realigned(int size)
{
	_Alignas(64) char aligned[64];
	char memory[size];

	use(aligned);
	use(memory);
}
