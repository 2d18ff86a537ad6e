# Usage: cart.rb SCENARIO [CPU_SECONDS]
# Tests find line numbers by the comments that start with "line:".

def get_cpu_time = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def repeat_for(seconds = Float(ARGV[1]))
  deadline = get_cpu_time + seconds
  yield while get_cpu_time < deadline
end

class Cart
  def self.create = new

  def total(count)
    sum = 0
    sum = (sum + count) & 0xffff while (count -= 1) > 0 # line: total
    sum
  end
end

module Shop
  CART = Cart.create

  def self.checkout
    CART.total(30_000) # line: checkout
  end

  def self.preview
    CART.total(10_000)
  end

  module Discount
    def apply
      'price' =~ /ice/ # Replaces the method entry in the frame with the special variables.
      [1].reverse_each { [2].reverse_each { send(:round_price) } }
    end
  end

  class Order
    @title = 'Decoy'
    include Discount

    define_method(:round_price) do
      raise IOError
    rescue IOError
      Class.new { def run = CART.total(1_000_000) }.new.run
    end
  end
end

class Item
  def visit = Native.spin(false)
end

# Prints the percentage of the CPU time that was in Shop.checkout.
def run_split
  checkout_time = preview_time = 0
  repeat_for do
    start = get_cpu_time
    Shop.checkout
    middle = get_cpu_time
    Shop.preview
    checkout_time += middle - start
    preview_time += get_cpu_time - middle
  end
  puts 100 * checkout_time / (checkout_time + preview_time)
end

def run_names
  repeat_for { Shop::Order.new.apply }
end

def run_concurrency
  Process.wait(fork { run_worker })
  Thread.new { run_thread }.join
  Fiber.new { run_fiber }.resume
end

def run_worker = repeat_for { Shop.checkout }
def run_thread = repeat_for { Shop.checkout }
def run_fiber = repeat_for { Shop.checkout }

def call_first = Native.spin(false)
def call_second = Native.spin(true)

def run_alternation
  require './native'
  repeat_for do
    100.times do
      call_first
      Shop::CART.total(50)
      call_second
      Shop::CART.total(50)
    end
  end
end

def run_callbacks
  require './native'
  items = Array.new(100) { Item.new }
  repeat_for { Native.visit(items) }
end

def run_gc
  require './native'
  thread = Thread.new { loop { Native.release_gvl(nil) } }
  repeat_for { GC.start }
  thread.kill.join
end

# Each method is freed before the next is compiled, which then reuses its addresses.
def run_eval
  require './native'
  GC.start
  (1..).each do |index|
    name = index.even? ? "first_#{index}" : "second_#{index}"
    Item.class_eval("def #{name} = Native.spin(#{index.odd?})", 'generated.rb')
    item = Item.new
    repeat_for(0.1) { 100.times { item.send(name) } }
    Item.remove_method(name)
    index % 4 == 0 ? GC.compact : GC.start
    break if index * 0.1 >= Float(ARGV[1])
  end
end

# The same method evaluates code from two files, whose instruction sequences are soon freed.
def run_templates
  require './native'
  repeat_for do
    [%w[first.erb false], %w[second.erb true]].sample.then do |file, is_second|
      eval("20.times { Native.spin(#{is_second}) }; Array.new(1000) { [] }", nil, file)
    end
  end
end

def wait_for_queue = Queue.new.pop # line: queue
def wait_for_pipe = IO.pipe.then { |pipe| pipe[0].read(1) }

def run_blocked
  threads = [Thread.new { wait_for_queue }, Thread.new { wait_for_pipe }]
  Thread.pass until threads.all?(&:stop?)
  File.write('ready', '')
  sleep
end

def run_contention
  Array.new(2) { Thread.new { run_thread } }.each(&:join)
end

def run_forever
  File.write('ready', '')
  loop { Shop.checkout }
end

send("run_#{ARGV[0]}")
