"""Reading from and writing to Kafka: the Faust driver, topics, offsets, and the commands' clients."""
