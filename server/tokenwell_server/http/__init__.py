"""The HTTP port: JSON routes, the playground, /metrics and /healthz.

The supervisor accepts each connection in `front`, and hands it to a worker's `server`. There `site`
finds a request's route, which then passes the same door and the same servicer as a gRPC call.
"""
