"""What the use cases need from the outside. Each port has a real and a fake adapter."""
