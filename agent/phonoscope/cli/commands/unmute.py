"""`phonoscope unmute`"""

from phonoscope.cli import options


def command(state_dir: options.StateDir = None, config: options.ConfigFile = None) -> None:
    """Undo a mute, whether it was set here or over MQTT."""
    from phonoscope.cli.state import find_state
    from phonoscope.delivery.local import ask_agent
    from phonoscope.delivery.mute import unmute
    from phonoscope.errors import PhonoscopeError

    folder = find_state(config, state_dir)
    unmute(folder, "local")
    response = ask_agent(folder, "unmute")
    if response is None:
        print(f"Unmuted. No agent is running on {folder}.")
    elif response.health is None:
        raise PhonoscopeError(f"the agent did not open the microphone: {response.error}")
    elif response.health.state == "fault":
        print(f"Unmuted, but {response.health.faults[0].text}.")
    elif response.health.state == "waiting":
        print(f"Unmuted. {response.health.note}")
    else:
        print("Unmuted.")
