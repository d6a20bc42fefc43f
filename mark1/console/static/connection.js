// The WebSocket to the server. Each message holds the frame keys that changed; `heard` counts acknowledged commands.

const RECONNECT_DELAY_MS = 1000;

export class Connection {
  frame = {};
  isOpen = false;
  #onChange;
  #socket;
  #sentCount = 0;
  #pendingCommand = null;
  #deferredFactories = [];

  constructor(onChange) {
    this.#onChange = onChange;
    this.#openSocket();
  }

  get isBusy() {
    return !this.isOpen || this.#pendingCommand !== null || this.frame.heard < this.#sentCount;
  }

  // `command` is a JSON object, or an ArrayBuffer that holds an image file.
  sendCommand(command) {
    if (this.#deferredFactories.length) this.#deferredFactories.push(() => command);
    else this.#transmitCommand(command);
  }

  // For a command that depends on the frame: `createCommand` runs once the frame reflects every earlier command.
  // It may return nothing.
  sendWhenIdle(createCommand) {
    this.#deferredFactories.push(createCommand);
    this.#flushDeferredCommands();
  }

  #flushDeferredCommands() {
    while (this.#deferredFactories.length && !this.isBusy) {
      const command = this.#deferredFactories.shift()();
      if (command) this.#transmitCommand(command);
    }
  }

  #transmitCommand(command) {
    if (!this.isOpen) return;
    this.#flushPendingCommand();
    this.#socket.send(command instanceof ArrayBuffer ? command : JSON.stringify(command));
    this.#sentCount += 1;
    document.body.ariaBusy = true;
  }

  // For strokes and sliders: while a command is unacknowledged only the newest is queued, so no backlog builds up.
  sendCoalesced(command) {
    const pending = this.#pendingCommand;
    if (pending && (pending.do !== command.do || pending.lamp !== command.lamp)) this.#flushPendingCommand();
    if (this.isBusy && !this.#deferredFactories.length) this.#pendingCommand = command;
    else this.sendCommand(command);
  }

  #flushPendingCommand() {
    const command = this.#pendingCommand;
    this.#pendingCommand = null;
    if (command) this.#transmitCommand(command);
  }

  #openSocket() {
    this.#sentCount = 0;
    this.#pendingCommand = null;
    this.#deferredFactories = [];
    this.#socket = new WebSocket(`ws://${location.host}/panel`);
    this.#socket.onmessage = ({ data }) => {
      Object.assign(this.frame, JSON.parse(data));
      this.isOpen = true;
      if (this.frame.heard === this.#sentCount) this.#flushPendingCommand();
      this.#flushDeferredCommands();
      this.#onChange();
    };
    this.#socket.onclose = () => {
      this.isOpen = false;
      this.#onChange();
      setTimeout(() => this.#openSocket(), RECONNECT_DELAY_MS);
    };
  }
}
