"""A prompt is plain text, or messages in the form of OpenAI's chat API. Each `Api` puts them into its own form."""

from collections.abc import Callable, Iterable
from typing import Any

Message = dict[str, Any]
Prompt = str | list[Message]


def as_messages(prompt: Prompt) -> list[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt


def content_parts(message: Message) -> list[dict[str, Any]]:
    """Its content, as a list even where it is one text."""
    content = message.get("content")
    if isinstance(content, list):
        return [part if isinstance(part, dict) else {"type": "text", "text": str(part)} for part in content]
    return [{"type": "text", "text": str(content)}] if content else []


def message_text(message: Message) -> str:
    """An image's bytes are not text."""
    if isinstance(content := message.get("content"), str):
        return content
    return "".join(str(part.get("text") or "") for part in content_parts(message))


def image_url(part: dict[str, Any]) -> str | None:
    """None for a part that is no image."""
    image = part.get("image_url")
    url = image.get("url") if isinstance(image, dict) else image
    return url if isinstance(url, str) else None


def image_urls(prompt: Prompt) -> list[str]:
    listed = () if isinstance(prompt, str) else (one for one in prompt if isinstance(one.get("content"), list))
    return [url for message in listed for part in content_parts(message) if (url := image_url(part))]


def with_images(prompt: Prompt, urls: Iterable[str]) -> list[Message]:
    """They go after the text of the first user message, so that a shared prefix stays one."""
    messages = list(as_messages(prompt))
    index = next((index for index, message in enumerate(messages) if message["role"] == "user"), len(messages) - 1)
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    messages[index] = messages[index] | {"content": [*content_parts(messages[index]), *images]}
    return messages


def map_images(prompt: Prompt, change: Callable[[str], str]) -> Prompt:
    """The same prompt, with each image's URL changed."""

    def changed(part: dict[str, Any]) -> dict[str, Any]:
        if (url := image_url(part)) is None or (new := change(url)) == url:
            return part
        return part | {"image_url": part["image_url"] | {"url": new} if isinstance(part["image_url"], dict) else new}

    if isinstance(prompt, str):
        return prompt
    return [
        one | {"content": [*map(changed, content_parts(one))]} if isinstance(one.get("content"), list) else one
        for one in prompt
    ]
