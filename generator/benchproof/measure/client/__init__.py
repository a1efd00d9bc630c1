"""The load client, built so that it is not what gets measured.

Requests are encoded and connections opened before the clock starts. A read stores the bytes with the time at which they
arrived, which `receiver` has from the kernel where it can. They are parsed when the loop has nothing else to do.
"""
