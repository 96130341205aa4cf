"""Modal's protocol is internal, so a new SDK may need changes here. The calls for GPUs are not served."""

import asyncio
import base64
import json
import socket
import threading

from google.protobuf import message_factory
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_pb2, task_command_router_pb2

from support.clouds import KEY
from support.clouds.boxes import Boxes

_TOKEN = "a." + base64.urlsafe_b64encode(b'{"exp": 4102444800}').decode().rstrip("=") + ".c"
_SUCCESS = {"status": api_pb2.GenericResult.GENERIC_STATUS_SUCCESS}


class Modal(Boxes):
    def __init__(self, folder):
        super().__init__(folder)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.settings = ["modal", f"token_id=ak-{id(self)}", "token_secret=env:THE_PROVIDERS", "cpu=4"]
        self.env = {"MODAL_SERVER_URL": self.url, "MODAL_CONFIG_PATH": str(folder / "none.toml")}
        self._runs, self._stdin, self._loop = {}, {}, asyncio.new_event_loop()

    def __enter__(self):
        async def start():
            self._server = Server([self])
            await self._server.start(sock=self._socket)

        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(start(), self._loop).result()
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._server.close)
        for name in self.alive():
            self.lose(name)

    def __mapping__(self):
        services = [
            *api_pb2.DESCRIPTOR.services_by_name.values(),
            *task_command_router_pb2.DESCRIPTOR.services_by_name.values(),
        ]
        return {
            f"/{service.full_name}/{method.name}": self._handler(method)
            for service in services
            for method in service.methods
            if hasattr(self, method.name)
        }

    def _handler(self, method):
        request, response = map(message_factory.GetMessageClass, (method.input_type, method.output_type))

        async def handle(stream):
            if (key := stream.metadata.get("x-modal-token-secret", KEY)) != KEY:
                raise GRPCError(Status.UNAUTHENTICATED, f"Token secret {key} is incorrect")
            message = (
                [one async for one in stream] if method.client_streaming else await stream.recv_message()
            )
            reply = response(**await getattr(self, method.name)(message))
            if reply.ByteSize() or not method.server_streaming:
                await stream.send_message(reply)

        return Handler(
            handle, Cardinality((method.client_streaming, method.server_streaming)), request, response
        )

    def _box(self, name):
        if name not in self.boxes:
            raise GRPCError(Status.NOT_FOUND, "no such sandbox")
        return self.boxes[name]

    async def AppGetOrCreate(self, request):
        return {"app_id": "ap-1"}

    async def EnvironmentGetOrCreate(self, request):
        return {"environment_id": "en-1", "metadata": {"settings": {"image_builder_version": "2025.06"}}}

    async def AuthTokenGet(self, request):
        return {"token": _TOKEN}

    async def ImageGetOrCreate(self, request):
        return {"image_id": "im-base", "result": _SUCCESS}

    async def ImageFromId(self, request):
        return {"image_id": request.image_id}

    async def ImageDelete(self, request):
        del self.snapshots[request.image_id]
        return {}

    async def SandboxCreateV2(self, request):
        tags, wanted = {tag.tag_name: tag.tag_value for tag in request.tags}, request.definition
        assert wanted.entrypoint_args[0] == "sleep"  # A sandbox lives as long as its command.
        if not (box := self.create(tags, wanted.timeout_secs, wanted.image_id, wanted)):
            raise GRPCError(Status.RESOURCE_EXHAUSTED, "too many sandboxes")
        return {"sandbox_id": box.id, "task_id": box.id}

    async def SandboxListPage(self, request):
        found = self.labelled({tag.tag_name: tag.tag_value for tag in request.tags})
        return {"sandboxes": [{"sandbox": {"id": box.id}} for box in found]}

    async def SandboxTagsGetV2(self, request):
        labels = self._box(request.sandbox_id).labels
        return {"tags": [{"tag_name": name, "tag_value": value} for name, value in labels.items()]}

    async def SandboxWaitV2(self, request):
        self._box(request.sandbox_id)
        return {}

    async def SandboxGetTaskIdV2(self, request):
        return {"task_id": self._box(request.sandbox_id).id}

    async def SandboxGetCommandRouterAccess(self, request):
        return {"jwt": _TOKEN, "url": self.url}

    async def SandboxTerminateV2(self, request):
        self.lose(self._box(request.sandbox_id).id)
        return {}

    async def TaskSnapshotFilesystem(self, request):
        return {"image_id": self.snapshot(request.task_id, "im-")}

    async def TaskExecStart(self, request):
        box, argv = self._box(request.task_id), list(request.command_args)
        if argv[0] == "sh":
            self._runs[request.exec_id] = asyncio.ensure_future(asyncio.to_thread(box.run, argv))
        else:  # A file call: Modal's own binary, with a JSON argument and the content on stdin.
            self._runs[request.exec_id] = self._loop.create_future()
            self._stdin[request.exec_id] = box, json.loads(argv[-1])["WriteFile"]["path"]
        return {}

    async def TaskExecStdinWriteStream(self, messages):
        box, path = self._stdin.pop(name := messages[0].start.exec_id)
        box.write(path, b"".join(message.data for message in messages))
        self._runs[name].set_result(box.run(["true"]))
        return {}

    async def TaskExecStdioRead(self, request):
        done = await asyncio.shield(self._runs[request.exec_id])
        stdout = request.file_descriptor == task_command_router_pb2.TASK_EXEC_STDIO_FILE_DESCRIPTOR_STDOUT
        return {"data": (done.stdout if stdout else done.stderr)[request.offset :]}

    async def TaskExecWait(self, request):
        return {"code": (await asyncio.shield(self._runs[request.exec_id])).returncode}
