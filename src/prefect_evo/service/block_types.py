"""Registering our blocks with a Prefect server."""

from prefect import get_client
from prefect.blocks.core import Block
from prefect.client.schemas.actions import BlockDocumentUpdate

from prefect_evo import blocks


def register_blocks() -> None:
    """Register each type. A block that was saved under an older form is moved to today's."""
    with get_client(sync_client=True) as client:
        for name in blocks.__all__:
            kind: type[Block] = getattr(blocks, name)
            kind.register_type_and_schema()
            for saved in client.read_block_documents_by_type(
                kind.get_block_type_slug(), include_secrets=False
            ):
                if saved.name and saved.block_schema_id != kind._block_schema_id:
                    change = BlockDocumentUpdate(block_schema_id=kind._block_schema_id, data={})
                    client.update_block_document(saved.id, change)
