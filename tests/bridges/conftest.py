from support.bench_fixtures import bench, shared_bench  # noqa: F401
