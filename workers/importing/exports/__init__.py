"""The tables that shop platforms export, whose rows make sense only together."""
