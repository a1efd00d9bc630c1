"""A gateway that holds whatever a client sends for a while. Usage: slow_proxy.py PORT URL MILLISECONDS"""

import asyncio
import sys
from contextlib import suppress
from urllib.parse import urlsplit


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay_s: float) -> None:
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            await asyncio.sleep(delay_s)
            writer.write(data)
    writer.close()


async def main(port: str, url: str, delay_ms: str) -> None:
    engine = urlsplit(url)

    async def serve(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_engine, to_engine = await asyncio.open_connection(engine.hostname, engine.port)
        await asyncio.gather(copy(from_client, to_engine, float(delay_ms) / 1000), copy(from_engine, to_client, 0))

    server = await asyncio.start_server(serve, "127.0.0.1", int(port))
    await server.serve_forever()


asyncio.run(main(*sys.argv[1:]))
