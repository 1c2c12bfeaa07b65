"""Running a command with a sidecar of its own.

A `Watcher` starts that sidecar and says which variables lead a program to it. Its `ForwardProxy` is the program's HTTP
proxy. A connection to a host on the `WatchList` goes to the `Interceptor`, which opens it with a certificate from the
run's `Authority`. Any other is a tunnel. `Destinations` says where each request that we read goes.
"""
