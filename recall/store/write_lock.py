from contextlib import nullcontext

sole_writer = nullcontext
