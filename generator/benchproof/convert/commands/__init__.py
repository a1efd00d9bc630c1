"""Reading pasted shell text, as far as one tool and its flags."""
