"""Named sources: how a platform's messages are read, said in small files of JMESPath."""
