"""What a policy does to chats, before and after it is published."""
