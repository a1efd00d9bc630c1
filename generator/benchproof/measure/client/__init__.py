"""The load client, built so that it is not what gets measured.

Requests are encoded and connections opened before the clock starts. A read takes the time and stores the
bytes; they are parsed when the loop has nothing else to do.
"""
