"""The ports of the methods of `flow_func` classes, by the names of the module and the class."""

from typing import Any, ClassVar


class FlowFuncInfos:
    """What is known of one class. Only the ports are read; the rest is kept for the script."""

    def __init__(self) -> None:
        self._ports: dict[str, Any] = {}
        self._resources: list[dict[str, Any]] = []
        self._object: Any = None
        self._hook: Any = None
        self._shows_device: bool | None = None

    def add_func_params(self, func_name: str, func_params: Any) -> None:
        self._ports[func_name] = func_params

    def get_all_func_params(self) -> dict[str, Any]:
        return self._ports

    def add_running_resources_info(self, type: str, num: float) -> None:
        self._resources.append({"type": type, "num": num})

    def get_running_resources_info(self) -> list[dict[str, Any]]:
        return self._resources

    def set_func_object(self, func_object: Any) -> None:
        self._object = func_object

    def get_func_object(self) -> Any:
        return self._object

    def set_env_hook_func(self, env_hook_func: Any) -> None:
        self._hook = env_hook_func

    def get_env_hook_func(self) -> Any:
        return self._hook

    def set_visible_device_enable(self, visible_device_enable: bool) -> None:
        self._shows_device = visible_device_enable

    def get_visible_device_enable(self) -> bool | None:
        return self._shows_device


class FlowFuncRegister:
    """`model_name` is CANN's word for the name of the module."""

    _infos: ClassVar[dict[tuple[str, str], FlowFuncInfos]] = {}

    @classmethod
    def register_flow_func(cls, model_name: str, clz_name: str, func_name: str, params: Any) -> None:
        cls._infos.setdefault((model_name, clz_name), FlowFuncInfos()).add_func_params(func_name, params)

    @classmethod
    def get_flow_func(cls, model_name: str, clz_name: str) -> dict[str, Any] | None:
        infos = cls.get_flow_func_infos(model_name, clz_name)
        return None if infos is None else infos.get_all_func_params()

    @classmethod
    def register_flow_func_infos(cls, model_name: str, clz_name: str, flow_func_infos: FlowFuncInfos) -> None:
        cls._infos[model_name, clz_name] = flow_func_infos

    @classmethod
    def get_flow_func_infos(cls, model_name: str, clz_name: str) -> FlowFuncInfos | None:
        return cls._infos.get((model_name, clz_name))
