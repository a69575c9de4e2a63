"""Medical exam questions, answered from textbooks."""
