<?xml version="1.0" ?>
<State openmmVersion="8.6.1" stepCount="0" time="0" type="State" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Parameters AnisotropicMonteCarloTemperature="300" MonteCarloPressureX="1" MonteCarloPressureY="2" MonteCarloPressureZ="3" g="1"/>
<Positions>
<Position x="0" y="0" z="0"/>
<Position x="0" y="0" z=".25"/>
<Position x="0" y="0" z=".5"/>
</Positions>
<Velocities>
<Velocity x="0" y="0" z="0"/>
<Velocity x="0" y="0" z="0"/>
<Velocity x="0" y="0" z="0"/>
</Velocities>
</State>
