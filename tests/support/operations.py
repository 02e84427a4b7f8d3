"""Running an operation on an engine, for a test that needs the engine too."""

from crossquote.gateway import operations


async def run(engine, name, /, **fields):
    operation = operations.find(name)
    return await engine.context.run(operation, operation.request.parse(fields))
