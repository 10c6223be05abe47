"""CPU kernels, compiled by Numba, for the work between a network's large matrix products.

torch makes a pass over memory for each step of such work, and its small products need padding and copies. Those took
half of the time. The kernels compute in float32, and no row's result depends on its batch or on the threads.
"""
