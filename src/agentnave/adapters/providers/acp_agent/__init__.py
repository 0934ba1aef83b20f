"""Any agent that speaks the Agent Client Protocol, named by the operator."""
