"""The store and outbox, MQTT, and exports."""
