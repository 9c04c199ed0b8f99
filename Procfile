redis: longline redis
logic: longline logic
entry: longline entry
